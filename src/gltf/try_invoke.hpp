#pragma once

#include <expected>
#include <filesystem>
#include <new>
#include <nlohmann/json.hpp>
#include <type_traits>

#include "base/error.hpp"

namespace morphlint {

/// Converts the exception that is being handled to a message for the user.
inline InputError describeCurrentException() {
  try {
    throw;
  } catch (const InputError& error) {
    return error;
  } catch (const nlohmann::json::exception& error) {
    // A value has another type than glTF prescribes.
    const std::string reason = error.what();
    return InputError("a part of the file is malformed: " + reason.substr(reason.find("] ") + 2),
                      "export the file again; the Khronos glTF Validator will say where the fault is");
  } catch (const std::bad_alloc&) {
    return InputError("there is not enough memory", "process fewer files at once with `--jobs 1`");
  } catch (const std::filesystem::filesystem_error& error) {
    return InputError(error.what());
  } catch (const std::exception& error) {
    return InputError(std::string("internal error: ") + error.what(), "please report this, with the file");
  }
}

/// Returns the result of `operation`, or its exception as an error, so that one bad input stops no other.
template <typename Operation>
std::expected<std::invoke_result_t<Operation>, InputError> tryInvoke(const Operation& operation) {
  try {
    return operation();
  } catch (const std::exception&) {
    // Zig's libc++ also declares the function std::unexpected of C++14, which makes that name ambiguous.
    return std::expected<std::invoke_result_t<Operation>, InputError>(std::unexpect,
                                                                      describeCurrentException());
  }
}

}  // namespace morphlint
