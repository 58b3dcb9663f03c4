/// \file
/// \brief The floating-point formats of feature buffers.
#pragma once

namespace gatlab {

/// \ingroup attention
/// \brief The element type of a feature or gradient buffer.
///
/// A format with `p` significant bits counts exactly only up to `2^p`: from there on, adding 1
/// changes nothing. That is why a gradient that is summed in 16 bits stalls on a node with many
/// edges.
enum class DataType {
  kFloat32,   ///< IEEE single precision: 24 significant bits.
  kFloat16,   ///< IEEE half precision: 11 significant bits, so a count stalls at 2,048.
  kBFloat16,  ///< The range of fp32 with 8 significant bits, so a count stalls at 256.
};

}  // namespace gatlab
