#include "rules/registry.hpp"

#include <array>

#include "rules/diagnostic_helpers.hpp"

namespace morphlint {

RuleList getRules() {
  static constexpr std::array kRules{
#define STAGE(name)
#define RULE(rule) &(rule),
#define RULE_CHECK(function, Input)
#include "rules/registry.def"
  };
  return kRules;
}

std::vector<std::string> listRuleIds() {
  return mapToVector(getRules(), [](const Rule* rule) { return std::string(rule->id); });
}

const Rule* findRule(std::string_view id) {
  const RuleList rules = getRules();
  const auto found = std::ranges::find(rules, id, &Rule::id);
  return found == rules.end() ? nullptr : *found;
}

}  // namespace morphlint
