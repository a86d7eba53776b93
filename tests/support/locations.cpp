#include <filesystem>

// The only file that depends on where the checkout is.
namespace morphlint::test {

std::filesystem::path getSourceDirectory() {
  return MORPHLINT_SOURCE_DIR;
}

std::filesystem::path getProgramPath() {
  return MORPHLINT_PROGRAM;
}

}  // namespace morphlint::test
