#pragma once

#include "app/report/emitter.hpp"
#include "edit/transaction/edit_result.hpp"

// Serialization in the schema of docs/schemas/edit.schema.json, for the commands, the npm package and the
// drop page.

namespace morphlint {

/// The fields that do not depend on file names: `passed`, `changes`, `skipped` and `remaining`.
OrderedJson serializeEditOutcome(const EditResult& result);

OrderedJson toJson(const EditResult& result);
OrderedJson toJson(const EditSummary& summary);

}  // namespace morphlint
