#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace morphlint {

using Json = nlohmann::json;

/// A specification violation in one part of a file. Callers that can skip that part catch it.
class FormatError : public InputError {
 public:
  explicit FormatError(const std::string& message, std::string pointer = {})
      : InputError(message, "export the file again", std::move(pointer)) {}
};

// Readers for unvalidated JSON. `pointer` is the JSON pointer of `owner`, for the FormatError.

/// The value at the path `keys`. Null if a key is absent, or its owner is not an object.
template <typename AnyJson>
AnyJson* findJsonValue(AnyJson& owner, std::initializer_list<std::string_view> keys) {
  AnyJson* value = &owner;
  for (const std::string_view key : keys) {
    const auto member = value->find(key);
    if (member == value->end()) return nullptr;
    value = &*member;
  }
  return value;
}

/// The elements of the array at the path `keys`. Empty if it is absent; it is not created.
template <typename AnyJson>
std::span<AnyJson> getJsonElements(AnyJson& owner, std::initializer_list<std::string_view> keys) {
  AnyJson* array = findJsonValue(owner, keys);
  if (!array || !array->is_array() || array->empty()) return {};
  return {&array->front(), array->size()};
}

/// Empty if `key` is absent. Throws if it is not an array.
const Json& getArray(const Json& owner, const char* key, std::string_view pointer = {});
/// Like `getArray`, and throws if an element is not an object.
const Json& getObjectArray(const Json& owner, const char* key, std::string_view pointer = {});
/// Null if `key` is absent or JSON `null`, which some exporters write for absent members.
const Json* findNonNull(const Json& owner, const char* key);
/// Empty if `key` is absent or not a string.
std::string getString(const Json& owner, const char* key);
bool getBool(const Json& owner, const char* key);
/// Empty if `key` is absent. Non-numeric elements become NaN.
std::vector<double> getNumbers(const Json& owner, const char* key);
/// Whether `key` is absent or an array of numbers, of length `count` if that is given.
bool isNumbersOrAbsent(const Json& owner, const char* key, std::optional<std::size_t> count = std::nullopt);

/// Throws unless the value is an integer from 0 to 2^53, so that sums of a few cannot overflow.
std::optional<std::uint64_t> findUnsigned(const Json& owner, const char* key, std::string_view pointer = {});
std::uint64_t requireUnsigned(const Json& owner, const char* key, std::string_view pointer = {});

/// The member `key` if it is an integer from 0 to `count` - 1.
std::optional<std::size_t> findValidIndex(const Json& owner, const char* key, std::size_t count);
/// The object `root[collection][index]`. Throws a FormatError if it does not exist.
const Json& requireElement(const Json& root, const char* collection, std::uint64_t index,
                           std::string_view pointer = {});

/// Returns an object with copies of the members `keys` that `source` has.
Json selectJsonMembers(const Json& source, std::initializer_list<const char*> keys);
/// Appends `element` to `array`, which may be null, and returns its index.
std::size_t appendJsonElement(Json& array, Json element);

bool usesExtension(const Json& root, std::string_view name);

}  // namespace morphlint
