import type { Finding } from '../../core/formats/finding.ts';
import { groupFindings } from '../../core/integrity/summaries.ts';

const SHOWN_OF_A_KIND = 5;

export function findingLines(findings: Finding[]): string[] {
  return groupFindings(findings).flatMap((ofKind) => {
    const label = `${ofKind[0].severity.padEnd(7)}  ${ofKind[0].code}`;
    const lines = ofKind.slice(0, SHOWN_OF_A_KIND).map(({ message }) => `${label}: ${message}`);
    const hidden = ofKind.length - lines.length;
    return hidden > 0 ? [...lines, `${label}: and ${hidden} more like these; --json lists them all.`] : lines;
  });
}
