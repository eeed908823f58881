// Converts between tensors and ONNX's TensorProto. Private to this folder.
#pragma once

#include "graph/proto.h"
#include "tensor/tensor.h"

namespace opsieve {

/// Throws UserError for an unknown element type or an impossible shape.
TensorType tensor_type(const onnx::TensorProto& proto);

/// Throws UserError unless the proto itself holds as many values as its type calls for.
void check_size(const onnx::TensorProto& proto);

/// Reads the values from whichever field holds them.
Tensor decode_tensor(const onnx::TensorProto& proto);

/// Sets the type and the shape, and no values.
void encode_type(const TensorType& type, onnx::TensorProto& into);
void encode_tensor(const Tensor& tensor, onnx::TensorProto& into);

}  // namespace opsieve
