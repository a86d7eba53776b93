#pragma once

#include "base/diagnostic.hpp"

namespace morphlint::test {

/// Throws if the message or a note contains a number that is not among the diagnostic's measures.
void requireMeasuredNumbers(const Diagnostic& diagnostic);

}  // namespace morphlint::test
