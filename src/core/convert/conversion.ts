import { FaultlineError } from '../errors.ts';
import type { Finding } from '../formats/finding.ts';
import type { ConversionStatus } from '../integrity/check-result.ts';
import type { ConvertedTensor, WrittenFile } from './report.ts';

export const TARGET_TYPES = { rdrr: ['F16', 'Q4_K'], gguf: ['F16', 'Q8_0'] } as const;

export type TargetFormat = keyof typeof TARGET_TYPES;
export type TargetType = (typeof TARGET_TYPES)[TargetFormat][number];

/** Accepts any letter case, and Doppler's spellings of Q4_K. */
export function parseTarget(to: string, type: string): { format: TargetFormat; type: TargetType } {
  const format = to.toLowerCase();
  if (format !== 'rdrr' && format !== 'gguf') {
    throw new FaultlineError('unsupported-format', `Faultline converts to rdrr or gguf, not to "${to}".`);
  }
  const spelled = type
    .toUpperCase()
    .replace(/^FP16$/, 'F16')
    .replace(/^Q4_?K(_M)?$/, 'Q4_K');
  const known = TARGET_TYPES[format].find((each) => each === spelled);
  if (known) return { format, type: known };
  const advice = format === 'gguf' ? ' For other types, convert to F16 and run llama-quantize on that.' : '';
  const message = `Faultline writes ${format} as ${TARGET_TYPES[format].join(' or ')}, not as "${type}".${advice}`;
  throw new FaultlineError('unsupported-dtype', message, { dtype: type });
}

export interface ConvertRequest {
  /** A safetensors model: a folder, a file, a library ID, `hf:OWNER/NAME` or `demo`. */
  source: string;
  /** `rdrr` or `gguf`. */
  to: string;
  type: string;
  /** A folder for RDRR, a file for GGUF. */
  out: string;
  /** Whether to replace an earlier conversion there, finished or not. */
  overwrite?: boolean;
  /** RDRR only, in bytes. Default 64 MiB. */
  shardSize?: number;
}

/** There is one only for a conversion that is complete. Any other ends in an error. */
export interface ConvertResult {
  verdict: 'complete';
  source: string;
  /** Absolute. */
  out: string;
  format: TargetFormat;
  type: TargetType;
  conversion: ConversionStatus;
  reportInfo: { backend: 'node-fs'; path: string };
  files: WrittenFile[];
  tensors: ConvertedTensor[];
  /** Warnings and notes from reading the output back. */
  findings: Finding[];
}

export interface CleanResult {
  out: string;
  /** The names of the files. */
  removed: string[];
}
