// Preloaded into a measured process, since a parent cannot ask for its child's peak memory on every system.
const { writeFileSync } = process.getBuiltinModule('node:fs');

if (process.getBuiltinModule('node:worker_threads').isMainThread) {
  process.on('exit', () => writeFileSync(process.env.FAULTLINE_PEAK_FILE, String(process.resourceUsage().maxRSS)));
}
