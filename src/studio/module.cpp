// The WebAssembly exports that web/flower/worker.js calls.
#include "studio/requests.hpp"

namespace {

morphlint::flower::StudioResponse lastResponse;

}  // namespace

extern "C" {

/// Takes and returns JSON. The response and its .glb are valid until the next call.
const char* answer(const char* request) {
  lastResponse = morphlint::flower::handleStudioRequest(request);
  return lastResponse.json.c_str();
}

const char* glbData() {
  return lastResponse.glb.data();
}

std::size_t glbSize() {
  return lastResponse.glb.size();
}

}  // extern "C"
