// NumPy's .npy format.
#pragma once

#include <string>

#include "tensor/tensor.h"

namespace opsieve {

/// Whether NumPy has this element type.
bool fits_npy(DType dtype);

std::string encode_npy(const Tensor& tensor);

/// Takes either byte order, and C or Fortran order. Throws UserError.
Tensor decode_npy(std::string_view bytes);

}  // namespace opsieve
