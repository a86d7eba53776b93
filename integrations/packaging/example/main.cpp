#include <iostream>
#include <morphlint/morphlint.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const morphlint::FileReport report = morphlint::check(argv[1]);
  for (const auto& finding : report.findings) std::cout << finding.rule << ": " << finding.message << '\n';
  return report.passed() ? 0 : 1;
}
