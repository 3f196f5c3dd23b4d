import type { Finding } from '../../core/formats/finding.ts';
import { groupFindings } from '../../core/integrity/summaries.ts';
import { hanging } from './wrap.ts';

/** `most` of each kind are shown. */
export function findingLines(findings: Finding[], most = 5): string[] {
  return groupFindings(findings).flatMap((ofKind) => {
    const { severity, code } = ofKind[0];
    const messages = ofKind.slice(0, most).map(({ message }) => message);
    if (ofKind.length > most) messages.push(`and ${ofKind.length - most} more like this; --json lists them all.`);
    return messages.flatMap((message) => hanging(severity.padEnd(9), `${code}: ${message}`));
  });
}
