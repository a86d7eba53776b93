#include "gltf/fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace morphlint {

const Json& getArray(const Json& owner, const char* key, std::string_view pointer) {
  static const Json kEmptyArray = Json::array();
  const Json* value = findNonNull(owner, key);
  if (value == nullptr) return kEmptyArray;
  if (value->is_array()) return *value;
  throw FormatError(fmt::format("`{}` is not a list", key), fmt::format("{}/{}", pointer, key));
}

const Json& getObjectArray(const Json& owner, const char* key, std::string_view pointer) {
  const Json& items = getArray(owner, key, pointer);
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (items[index].is_object()) continue;
    throw FormatError(fmt::format("item {} of `{}` is not an object", index, key),
                      fmt::format("{}/{}/{}", pointer, key, index));
  }
  return items;
}

const Json* findNonNull(const Json& owner, const char* key) {
  const Json* value = findJsonValue(owner, {key});
  return value != nullptr && !value->is_null() ? value : nullptr;
}

bool isNumbersOrAbsent(const Json& owner, const char* key, std::optional<std::size_t> count) {
  const Json* list = findNonNull(owner, key);
  return list == nullptr || (list->is_array() && list->size() == count.value_or(list->size()) &&
                             std::ranges::all_of(*list, [](const Json& item) { return item.is_number(); }));
}

std::string getString(const Json& owner, const char* key) {
  const Json* value = findJsonValue(owner, {key});
  return value != nullptr && value->is_string() ? value->get<std::string>() : std::string();
}

bool getBool(const Json& owner, const char* key) {
  const Json* value = findJsonValue(owner, {key});
  return value != nullptr && value->is_boolean() && value->get<bool>();
}

std::vector<double> getNumbers(const Json& owner, const char* key) {
  const auto toNumber = [](const Json& item) { return item.is_number() ? item.get<double>() : double{NAN}; };
  return getJsonElements(owner, {key}) | std::views::transform(toNumber) | std::ranges::to<std::vector>();
}

std::optional<std::uint64_t> findUnsigned(const Json& owner, const char* key, std::string_view pointer) {
  constexpr std::uint64_t kMaxSafeInteger = std::uint64_t{1} << 53;
  const Json* value = findNonNull(owner, key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number_integer() || value->get<std::uint64_t>() > kMaxSafeInteger) {
    throw FormatError(fmt::format("`{}` is not a whole number in range", key), std::string(pointer));
  }
  const auto count = value->get<std::uint64_t>();
  if (static_cast<std::size_t>(count) != count) {
    throw InputError(fmt::format("`{}` is past the 4 GB that WebAssembly can address", key),
                     "check the file with the native program", std::string(pointer));
  }
  return count;
}

std::uint64_t requireUnsigned(const Json& owner, const char* key, std::string_view pointer) {
  if (const auto count = findUnsigned(owner, key, pointer)) return *count;
  throw FormatError(fmt::format("`{}` is missing", key), std::string(pointer));
}

std::optional<std::size_t> findValidIndex(const Json& owner, const char* key, std::size_t count) {
  const Json* index = findJsonValue(owner, {key});
  if (index == nullptr || !index->is_number_integer() || index->get<std::uint64_t>() >= count)
    return std::nullopt;
  return index->get<std::size_t>();
}

const Json& requireElement(const Json& root, const char* collection, std::uint64_t index,
                           std::string_view pointer) {
  const Json& items = getArray(root, collection);
  if (index < items.size() && items[index].is_object()) return items[index];
  throw FormatError(fmt::format("`/{}/{}` is referred to but does not exist", collection, index),
                    std::string(pointer));
}

Json selectJsonMembers(const Json& source, std::initializer_list<const char*> keys) {
  Json selected = Json::object();
  for (const char* key : keys) {
    if (const Json* value = findJsonValue(source, {key})) selected[key] = *value;
  }
  return selected;
}

std::size_t appendJsonElement(Json& array, Json element) {
  array.push_back(std::move(element));
  return array.size() - 1;
}

bool usesExtension(const Json& root, std::string_view name) {
  const Json expected = name;
  const auto isListedIn = [&](const char* key) {
    return std::ranges::contains(getArray(root, key), expected);
  };
  return isListedIn("extensionsUsed") || isListedIn("extensionsRequired");
}

}  // namespace morphlint
