#pragma once

#include <string>
#include <string_view>

namespace morphlint::test {

/// An ASCII FBX file in centimetres. Its mesh `Face` (geometry 10, model 20) has a quad and a concave
/// pentagon, and two channels: `morph.smile` (31), and `morph.blink` (32) with an in-between at 50%. The clip
/// `Talk` takes `blink` from 0 to 100% in one second. `objects` and `connections` are appended to those
/// sections.
std::string makeFbxText(std::string_view objects = {}, std::string_view connections = {});

/// Encodes an ASCII file as binary. From `version` 7500 on, record headers have 64 bits.
std::string encodeBinaryFbx(std::string_view text, unsigned version, bool deflate);

}  // namespace morphlint::test
