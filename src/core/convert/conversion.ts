import type { ConversionStatus } from '../integrity/check-result.ts';
import type { Finding } from '../integrity/finding.ts';
import type { TargetFormat, TargetType } from './plan.ts';
import type { ConvertedTensor, WrittenFile } from './report.ts';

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
