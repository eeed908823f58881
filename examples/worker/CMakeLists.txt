add_executable(example-worker main.cpp)
target_link_libraries(example-worker PRIVATE opsieve_worker ONNX::onnx_proto protobuf::libprotobuf)
