# One library for each folder. A folder may include only those that it links; tests/test_project.py checks that.
function(opsieve_library name)
  file(GLOB sources CONFIGURE_DEPENDS "${name}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/(main|wire)\\.cpp$")
  add_library(opsieve_${name} STATIC ${sources})
  target_include_directories(opsieve_${name} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(opsieve_${name} ${ARGN})
endfunction()

opsieve_library(support PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads PRIVATE ${XXHASH_LIBRARY})
opsieve_library(config PUBLIC opsieve_support PRIVATE re2::re2)
opsieve_library(tensor PUBLIC opsieve_support PRIVATE hwy::hwy)
opsieve_library(results PUBLIC opsieve_support)
opsieve_library(graph PUBLIC opsieve_tensor PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
opsieve_library(zoo PUBLIC opsieve_support)
opsieve_library(plan PUBLIC opsieve_graph opsieve_zoo)
opsieve_library(backend PUBLIC opsieve_config opsieve_graph opsieve_results opsieve_wire)
opsieve_library(judge PUBLIC opsieve_tensor opsieve_results PRIVATE re2::re2)
opsieve_library(store PUBLIC opsieve_results PRIVATE SQLiteCpp)
opsieve_library(run PUBLIC opsieve_plan opsieve_backend opsieve_judge opsieve_store)
opsieve_library(report PUBLIC opsieve_results)
opsieve_library(cli PUBLIC opsieve_run opsieve_report PRIVATE CLI11::CLI11)
target_compile_definitions(opsieve_cli PRIVATE OPSIEVE_VERSION="${PROJECT_VERSION}")

# The program carries the published schema. A generated header, unlike #embed, is a dependency that ccache sees.
set(schema_file "${PROJECT_SOURCE_DIR}/schema/config.schema.json")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${schema_file}")
file(READ "${schema_file}" schema)
file(CONFIGURE OUTPUT config_schema_json.h @ONLY CONTENT "inline constexpr const char* config_schema_json = R\"json(@schema@)json\";\n")
target_include_directories(opsieve_config PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

# The part of backend/ that workers share.
add_library(opsieve_wire STATIC backend/wire.cpp)
target_link_libraries(opsieve_wire PUBLIC opsieve_tensor)

add_executable(opsieve cli/main.cpp)
target_link_libraries(opsieve PRIVATE opsieve_cli)
set_target_properties(opsieve PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
