import { join } from 'shlex';
import type { HarnessInput } from '../config/request.ts';

/** The CLI line that makes the same run. */
export function commandLine({ command, config, runtimeConfig }: HarnessInput): string {
  const patch = JSON.stringify(runtimeConfig ?? {});
  const words = ['faultline', command, '--config', JSON.stringify(config)];
  return join([...words, ...(patch === '{}' ? [] : ['--runtime-config', patch])].map(withoutQuoteMarks));
}

/** In JSON, whatever could end single quotes is written as an escape, so that PowerShell reads the line as sh does. */
function withoutQuoteMarks(json: string): string {
  return json.replace(/['\u2018-\u201B]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
