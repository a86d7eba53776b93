#include "support/fbx_sample.hpp"

#include <zlib.h>

#include "fbx/document.hpp"

namespace morphlint::test {
namespace {

struct BinaryFbxWriter {
  std::size_t headerWordBytes;
  bool deflate;
  std::string bytes;

  void appendNumber(auto number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }

  void appendSizedBytes(std::string_view data) {
    appendNumber(static_cast<std::uint32_t>(data.size()));
    bytes += data;
  }

  void appendArray(const std::vector<double>& numbers) {
    std::string data(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double));
    if (deflate) {
      uLongf length = compressBound(data.size());
      std::string compressed(length, '\0');
      compress(reinterpret_cast<Bytef*>(compressed.data()), &length,
               reinterpret_cast<const Bytef*>(data.data()), data.size());
      data = compressed.substr(0, length);
    }
    bytes += 'd';
    appendNumber(static_cast<std::uint32_t>(numbers.size()));
    appendNumber(deflate ? 1U : 0U);
    appendSizedBytes(data);
  }

  void appendValue(const fbx::Value& value) {
    using enum fbx::Value::Kind;
    if (value.kind == TextArray) return appendArray(fbx::decodeAsciiArray(value, fbx::DecodeBudget({})));
    bytes += value.kind == Text ? 'S' : value.kind == Real ? 'D' : 'L';
    if (value.kind != Text)
      return value.kind == Real ? appendNumber(value.real) : appendNumber(value.integer);
    const std::size_t classEnd = value.bytes.find("::");
    if (classEnd == std::string_view::npos) return appendSizedBytes(value.bytes);
    appendSizedBytes(
        fmt::format("{}{}\1{}", value.bytes.substr(classEnd + 2), '\0', value.bytes.substr(0, classEnd)));
  }

  void appendChildren(const fbx::Record& parent) {
    for (const fbx::Record& record : parent.children) {
      const std::size_t header = bytes.size();
      bytes.append(3 * headerWordBytes, '\0');
      bytes += static_cast<char>(record.name.size());
      bytes += record.name;
      const std::size_t valuesStart = bytes.size();
      for (const fbx::Value& value : record.values) appendValue(value);
      const std::size_t valueBytes = bytes.size() - valuesStart;
      if (!record.children.empty()) appendChildren(record);
      std::size_t offset = header;
      for (const std::uint64_t word : {bytes.size(), record.values.size(), valueBytes}) {
        bytes.replace(offset, headerWordBytes, reinterpret_cast<const char*>(&word), headerWordBytes);
        offset += headerWordBytes;
      }
    }
    bytes.append(3 * headerWordBytes + 1, '\0');
  }
};

}  // namespace

std::string makeFbxText(std::string_view objects, std::string_view connections) {
  return R"(; FBX 7.4.0 project file
FBXHeaderExtension: { FBXVersion: 7400 }
GlobalSettings: { Properties70: { P: "UnitScaleFactor", "double", "Number", "",1 } }
Definitions: { ObjectType: "Model" { PropertyTemplate: "FbxNode" { Properties70: {
  P: "InheritType", "enum", "", "",1 } } } }
Objects: {
  Geometry: 10, "Geometry::", "Mesh" {
    Vertices: *24 { a: 0,0,0, 10,0,0, 10,10,0, 0,10,0, 99,99,99, ; the fifth is unused
      20,0,0, 13,4,0, 20,12,0 }
    PolygonVertexIndex: *11 { a: 0,1,2,-4, 0,-2, 1,5,6,7,-3 }
    LayerElementNormal: 0 { MappingInformationType: "ByPolygon" ReferenceInformationType: "IndexToDirect"
      Normals: *6 { a: 1,0,0, 0,0,1 } NormalsIndex: *3 { a: 1,0,1 } }
    LayerElementMaterial: 0 { MappingInformationType: "ByPolygon" Materials: *3 { a: 0,0,1 } }
  }
  Model: 20, "Model::Face", "Mesh" { Shading: T Properties70: { } }
  Material: 21, "Material::Skin", "" { }
  Material: 22, "Material::Lips", "" { }
  Deformer: 30, "Deformer::morph", "BlendShape" { }
  Deformer: 31, "SubDeformer::morph.smile", "BlendShapeChannel" { DeformPercent: 0 FullWeights: *3 { a: 0,25,100 } }
  Deformer: 32, "SubDeformer::morph.blink", "BlendShapeChannel" { DeformPercent: 75 FullWeights: *2 { a: 50,100 } }
  Geometry: 41, "Geometry::Grin", "Shape" { Indexes: *4 { a: 7,5,0,7 } Vertices: *12 { a: 1,0,1, 0,0,3, 0,0,0.3, -1,0,1 } }
  Geometry: 42, "Geometry::half", "Shape" { Indexes: *2 { a: 2,3 } Vertices: *6 { a: 0,-1,2, 0,-1,2 } }
  Geometry: 43, "Geometry::blink", "Shape" { Indexes: *2 { a: 2,3 } Vertices: *6 { a: 0,-4,0, 0,-4,0 } }
  AnimationStack: 50, "AnimStack::Talk", "" { }
  AnimationLayer: 51, "AnimLayer::Base", "" { }
  AnimationCurveNode: 52, "AnimCurveNode::DeformPercent", "" { }
  AnimationCurve: 53, "AnimCurve::", "" { KeyTime: *2 { a: 0,46186158000 } KeyValueFloat: *2 { a: 0,100 }
    KeyAttrFlags: *1 { a: 4 } KeyAttrRefCount: *1 { a: 2 } }
)" + std::string(objects) +
         R"(}
Connections: {
  C: "OO",20,0 C: "OO",10,20 C: "OO",21,20 C: "OO",22,20 C: "OO",30,10 C: "OO",31,30 C: "OO",32,30
  C: "OO",41,31 C: "OO",42,32 C: "OO",43,32
  C: "OO",51,50 C: "OO",52,51 C: "OP",52,32,"DeformPercent" C: "OP",53,52,"d|DeformPercent"
)" + std::string(connections) +
         "}";
}

std::string encodeBinaryFbx(std::string_view text, unsigned version, bool deflate) {
  BinaryFbxWriter writer{version >= 7500 ? 8U : 4U, deflate, std::string("Kaydara FBX Binary  \0\x1a\0", 23)};
  writer.appendNumber(version);
  writer.appendChildren(fbx::parseAscii(text, fbx::DecodeBudget({})));
  return writer.bytes;
}

}  // namespace morphlint::test
