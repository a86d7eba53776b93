#include "gltf/patch/patch_writer.hpp"

namespace morphlint {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

// The parser gives no positions, so these find the values in text that it has already accepted.

std::size_t requirePosition(std::size_t position) {
  if (position == std::string_view::npos) throw InputError("the file changed while it was being read");
  return position;
}

std::size_t findStringEnd(std::string_view text, std::size_t quote) {
  std::size_t offset = requirePosition(text.find_first_of("\"\\", quote + 1));
  while (text[offset] == '\\') offset = requirePosition(text.find_first_of("\"\\", offset + 2));
  return offset + 1;
}

std::size_t findValueEnd(std::string_view text, std::size_t offset) {
  if (text[offset] == '"') return findStringEnd(text, offset);
  if (text[offset] != '{' && text[offset] != '[')
    return requirePosition(text.find_first_of(",]} \t\r\n", offset));
  std::size_t depth = 0;
  do {
    offset = requirePosition(text.find_first_of("\"[]{}", offset));
    if (text[offset] == '"') {
      offset = findStringEnd(text, offset);
    } else {
      depth = text[offset] == '{' || text[offset] == '[' ? depth + 1 : depth - 1;
      ++offset;
    }
  } while (depth > 0);
  return offset;
}

/// A member of an object or an element of an array.
struct Entry {
  std::string_view indent;
  std::string_view label;  // the key and its colon
  std::string_view value;
  std::string key;
};

std::vector<Entry> parseJsonEntries(std::string_view text) {
  std::vector<Entry> entries;
  for (std::size_t offset = 1;;) {
    const std::size_t start = requirePosition(text.find_first_not_of(kSpace, offset));
    if (start == text.size() - 1) return entries;
    if (text[start] == ',') {
      offset = start + 1;
      continue;
    }
    Entry entry{.indent = text.substr(offset, start - offset)};
    std::size_t value = start;
    if (text.front() == '{') {
      const std::size_t keyEnd = findStringEnd(text, start);
      entry.key = Json::parse(text.substr(start, keyEnd - start)).get<std::string>();
      value = requirePosition(text.find_first_not_of(": \t\r\n", keyEnd));
      entry.label = text.substr(start, value - start);
    }
    offset = findValueEnd(text, value);
    entry.value = text.substr(value, offset - value);
    entries.push_back(std::move(entry));
  }
}

void spliceValue(std::string_view text, const Json& before, const Json& after, std::string& out);

void startEntry(std::string_view indent, std::string& out) {
  if (out.back() != '{' && out.back() != '[') out += ',';
  out += indent;
}

void spliceMembers(const std::vector<Entry>& members, const Json& before, const Json& after,
                   std::string& out) {
  std::map<std::string_view, const Entry*> parsed;  // of repeated keys, the parser kept the last
  for (const Entry& member : members) parsed[member.key] = &member;
  for (const Entry& member : members) {
    if (!after.contains(member.key)) continue;
    startEntry(member.indent, out);
    out += member.label;
    if (parsed[member.key] == &member) {
      spliceValue(member.value, before.at(member.key), after.at(member.key), out);
    } else {
      out += member.value;
    }
  }
  for (const auto& [key, value] : after.items()) {
    if (parsed.contains(key)) continue;
    startEntry(members.empty() ? "" : members.back().indent, out);
    out += Json(key).dump() + ':' + value.dump();
  }
}

void spliceElements(const std::vector<Entry>& elements, const Json& before, const Json& after,
                    std::string& out) {
  for (std::size_t i = 0; i < after.size(); ++i) {
    startEntry(elements.empty() ? "" : elements[std::min(i, elements.size() - 1)].indent, out);
    if (i < elements.size()) {
      spliceValue(elements[i].value, before.at(i), after[i], out);
    } else {
      out += after[i].dump();
    }
  }
}

void spliceValue(std::string_view text, const Json& before, const Json& after, std::string& out) {
  if (before == after) {
    out += text;
  } else if (before.type() != after.type() || !after.is_structured()) {
    out += after.dump();
  } else {
    out += text.front();
    (after.is_object() ? spliceMembers : spliceElements)(parseJsonEntries(text), before, after, out);
    out += text.substr(text.find_last_not_of(kSpace, text.size() - 2) + 1);  // space and closing bracket
  }
}

}  // namespace

std::string spliceJson(std::string_view text, const Json& before, const Json& after) {
  const std::size_t start = requirePosition(text.find('{'));
  const std::size_t end = findValueEnd(text, start);
  std::string out(text.substr(0, start));
  spliceValue(text.substr(start, end - start), before, after, out);
  return out += text.substr(end);
}

}  // namespace morphlint
