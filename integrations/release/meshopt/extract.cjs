// Prints the WebAssembly module that the given copy of meshoptimizer's decoder would load where there is no SIMD.
WebAssembly.validate = () => false;
WebAssembly.instantiate = (bytes) => new Promise(() => process.stdout.write(new Uint8Array(bytes)));
require(process.argv[2]);
