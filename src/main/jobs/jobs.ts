/** The functions that can run in a worker thread, each loaded only by the thread that runs it. */
export const JOBS = {
  diagnose: async () => (await import('./diagnose.ts')).diagnoseWithWindow,
  inspectStage: async () => (await import('./inspect-stage.ts')).inspectStage,
  reduce: async () => (await import('../reduce/run-reduce.ts')).runReduce,
  proposeNameMap: async () => (await import('./propose-name-map.ts')).proposeNameMapFor,
  suggestReferences: async () => (await import('../diagnosis/suggest-references.ts')).suggestReferences,
  setUpPython: async () => (await import('../python/set-up-python.ts')).setUpPython,
  harness: async () => (await import('../harness/run-harness.ts')).runHarness,
  previewConfig: async () => (await import('../harness/preview.ts')).previewConfig,
  check: async () => (await import('../integrity/record-check.ts')).recordCheck,
  openInvestigation: async () => (await import('../investigation/open.ts')).openInvestigation,
  performAction: async () => (await import('../investigation/perform.ts')).performAction,
  exportReport: async () => (await import('../investigation/reports/export-report.ts')).exportReport,
  exportRun: async () => (await import('../export/export-run.ts')).exportStoredRun,
  importBundle: async () => (await import('../investigation/reports/bundle.ts')).importBundle,
  reclaim: async () => (await import('../history/disk-use.ts')).reclaim,
  convert: async () => (await import('../convert/run-convert.ts')).recordConvert,
  cleanConversion: async () => (await import('../convert/output-files.ts')).cleanConversion,
  download: async () => (await import('../models/resolve.ts')).downloadVerified,
  sortDrop: async () => (await import('../library/sort-drop.ts')).sortDrop,
  readGiven: async () => (await import('../library/read-given.ts')).readGiven,
  runtimeFor: async () => (await import('../library/runtime-for.ts')).runtimeFor,
  addDropped: async () => (await import('../library/add-models.ts')).addDropped,
  addToLibrary: async () => (await import('../library/add-models.ts')).addToLibrary,
} satisfies Record<string, () => Promise<(...args: never[]) => Promise<unknown>>>;

export type Jobs = { [Name in keyof typeof JOBS]: Awaited<ReturnType<(typeof JOBS)[Name]>> };
