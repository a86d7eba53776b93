#pragma once

#include "app/report/emitter.hpp"
#include "app/run/settings.hpp"

namespace morphlint {

/// Measures the sizes of a checked file and of its reference, and the error between them, into `details`.
void measureConversion(const FileSettings& settings, CheckedFile& file, FileDetails& details);

}  // namespace morphlint
