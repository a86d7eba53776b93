#pragma once

#include <string>

#include "app/report/style.hpp"
#include "edit/transaction/edit_result.hpp"

// The text of the commands that write many assets.

namespace morphlint {

/// "1.2 MB before, 300 kB after (-75%)"
std::string formatSizeChange(const SizeChange& size);

/// The step's text, after the label of its mesh if it has one.
std::string formatMeshStep(const EditStep& step);

/// The path, and a labelled entry for the error, each change, each unfixed diagnostic with a reason, each
/// skipped step, the size and the written files. Empty for an unchanged file with only the last two.
std::string formatEditedFile(const EditResult& result, const TextStyle& style, const char* changeLabel);

}  // namespace morphlint
