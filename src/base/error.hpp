#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace morphlint {

/// Unusable input, with a message for the user. It aborts the processing of one file with exit status 2.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message, std::string help = {}, std::string pointer = {})
      : std::runtime_error(message), help_(std::move(help)), pointer_(std::move(pointer)) {}

  [[nodiscard]] const std::string& help() const { return help_; }
  /// The JSON pointer of the invalid value; may be empty.
  [[nodiscard]] const std::string& pointer() const { return pointer_; }

 private:
  std::string help_;
  std::string pointer_;
};

}  // namespace morphlint
