#pragma once

#include <string>
#include <vector>

#include "edit/transaction/edit_result.hpp"
#include "edit/transaction/transaction.hpp"

namespace morphlint {

/// The input and output settings common to `correct` and `transfer`.
struct SynthesisRequest {
  EditInput input;
  EditOutput output;
};

struct CorrectOptions {
  std::vector<std::string> poses;  // each as `a=1,b=1`; if empty, those that `check --deep` warns of
  bool includeInfo = false;        // also correct collisions of info severity
};

/// Adds corrective targets, and their rules to the output's contract. Bad input is an InputError.
EditResult correctFile(const SynthesisRequest& request, const CorrectOptions& options, AssetWriter& writer);

enum class TransferMode { Auto, Soft, Rigid };

struct TransferOptions {
  std::string source;               // a mesh of the file, or another file
  std::vector<std::string> meshes;  // the parts; if empty, all eligible meshes
  TransferMode mode = TransferMode::Auto;
  bool keepEmpty = false;
  bool assumeNeutral = false;  // the parts were modelled on the source without its default weights
};

/// Copies the targets of a source surface to the parts that rest on it. Bad input is an InputError.
EditResult transferTargets(const SynthesisRequest& request, const TransferOptions& options,
                           AssetWriter& writer);

}  // namespace morphlint
