// Writes a QDQ model as a .tflite file.
#pragma once

#include <expected>
#include <string>

namespace opsieve::quant {

/// Python does it, since the format's schema comes with LiteRT's package. The error says why there is no file.
std::expected<std::string, std::string> export_tflite(const std::string& qdq);

}  // namespace opsieve::quant
