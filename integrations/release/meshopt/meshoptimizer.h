#pragma once

// Debian's sources of meshoptimizer predate KHR_meshopt_compression. This adds what reading it needs from
// version 1, whose author publishes the decoder on npm: khr_decoder.cc calls its translation to C.
#include_next <meshoptimizer.h>

int decodeVertexBufferOfAnyVersion(void* destination, size_t count, size_t stride,
                                   const unsigned char* encoded, size_t size);
#define meshopt_decodeVertexBuffer decodeVertexBufferOfAnyVersion

void meshopt_decodeFilterColor(void* buffer, size_t count, size_t stride);
