// Replaces src/analysis/weights.cpp in a program for cross-validation. The weights come from the file that
// MORPHLINT_WEIGHTS names, which fit.py writes for each fold.

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "analysis/classifier.hpp"

namespace morphlint {
namespace {

ClassifierWeights readFoldWeights() {
  ClassifierWeights weights;
  const char* path = std::getenv("MORPHLINT_WEIGHTS");
  std::ifstream file(path == nullptr ? "" : path, std::ios::binary);
  if (file.read(reinterpret_cast<char*>(&weights), sizeof weights) && file.peek() == EOF) return weights;
  std::fputs("MORPHLINT_WEIGHTS must name a file that `bench/run fit --folds` wrote for this build\n",
             stderr);
  std::_Exit(2);
}

}  // namespace

const ClassifierWeights kClassifierWeights = readFoldWeights();

}  // namespace morphlint
