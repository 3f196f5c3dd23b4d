/** The WebAssembly module compiled from simd/, in base64. */
declare const binary: string;
export default binary;
