import type { HarnessInput } from '../config/request.ts';

/** The CLI line that makes the same run. */
export function commandLine({ command, config, runtimeConfig }: HarnessInput): string {
  const patch = JSON.stringify(runtimeConfig ?? {});
  const words = ['faultline', command, '--config', quote(JSON.stringify(config))];
  return [...words, ...(patch === '{}' ? [] : ['--runtime-config', quote(patch)])].join(' ');
}

/** Single quotes keep all else literal in sh and PowerShell. Inside JSON, whatever could end them is written as an escape. */
function quote(json: string): string {
  return `'${json.replace(/['\u2018-\u201B]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`)}'`;
}
