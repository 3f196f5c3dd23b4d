export { gateBySigmoid } from './activation';
export { MAX_KEYS, QUERIES_PER_UNIT } from './attention';
export { hashSubtree } from './blake3';
export { decode } from './decode';
export { giveUpUnit, help, runJob } from './jobs';
export { JOB, JOB_KIND, MAX_THREADS, RESERVED_BYTES } from './layout';
export { PANEL_ROWS, stageTokens, STRIDE, STRIP_COLUMNS } from './matmul';
export { addTotals, measureSegment, RUN_VALUES } from './scan';
