// The reference's heavy arithmetic, in AssemblyScript with relaxed SIMD. Each kernel has a plain form in TypeScript or in
// its test, and the tests hold the two together. Processors with and without fused multiply-add differ in the last bits.
export { gateBySigmoid } from './activation';
export { KEYS_PER_BLOCK, packKeys, packValues, QUERIES_PER_UNIT } from './attention';
export { MAX_HEAD_DIM } from './band-tiles';
export { hashSubtree } from './blake3';
export { decode } from './decode';
export { addDivergence } from './divergence';
export { STRIDE, STRIP_COLUMNS } from './dot-tiles';
export { giveUpUnit, help, runJob } from './jobs';
export { JOB, JOB_KIND, MAX_THREADS, RESERVED_BYTES, WIDE_VECTORS } from './layout';
export { PANEL_ROWS, stageTokens } from './matmul';
export { addValues, normalizeRms, roundToF16 } from './rows';
export { addTotals, RUN_VALUES } from './scan';
