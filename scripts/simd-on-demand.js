// What `#simd-binary` is when Node runs the source directly, so that no build step can be forgotten.
import { pathToFileURL } from 'node:url';
import buildSimd, { GENERATED } from './build-simd.js';

await buildSimd();
const generated = await import(pathToFileURL(GENERATED).href);
export default generated.default;
