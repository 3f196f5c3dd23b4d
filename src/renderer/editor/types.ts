export type Language = 'json' | 'wgsl' | 'plaintext';

/** A squiggle. Lines and columns count from 1; without a `length`, it runs to the end of its line. */
export interface Marker {
  line: number;
  column?: number;
  length?: number;
  message: string;
  severity?: 'error' | 'warning' | 'info';
}
