import type { CopyUse } from '../../core/api/library.ts';
import { verdictNow, type ListedEntry } from '../../core/integrity/library-entry.ts';
import { count, formatBytes } from '../../core/wording.ts';
import { columnLines, paragraphs } from './layout.ts';

export function libraryText(models: ListedEntry[], { drops, bytes, freeable }: CopyUse): string {
  const rows = models.map((model) => [model.id, verdictNow(model), model.lastCheck?.at.slice(0, 10) ?? '', model.path]);
  const changes = models.flatMap(({ id, change }) =>
    change ? [`Since ${id} was checked, ${change}. Run "faultline check ${id}".`] : [],
  );
  const offer =
    freeable > 0 ? ` "faultline library free" deletes the ${formatBytes(freeable)} that nothing needs.` : '';
  return paragraphs(
    rows.length > 0 ? columnLines(rows) : ['The library is empty. Add a model with "faultline library add PATH".'],
    changes,
    drops > 0 ? [`Copies of dropped files take ${formatBytes(bytes)}, in ${count(drops, 'drop')}.${offer}`] : [],
  );
}
