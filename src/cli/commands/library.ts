import { existsSync } from 'node:fs';
import { formatBytes } from '../../core/wording.ts';
import { notAModel } from '../../main/library/add-models.ts';
import { removeFromLibrary } from '../../main/library/change-entries.ts';
import { copyUse, freeCopies } from '../../main/library/copies.ts';
import { Library } from '../../main/library/library.ts';
import { listLibrary } from '../../main/library/listing.ts';
import { sortDrop } from '../../main/library/sort-drop.ts';
import { resolveModelPath } from '../../main/models/resolve.ts';
import { EXIT, runCommand } from '../output.ts';
import { libraryText } from '../text/library.ts';

export function list(): Promise<void> {
  return runCommand({}, async () => {
    const [models, copies] = [await listLibrary(), await copyUse()];
    return { result: { models, copies }, exitCode: EXIT.green, text: () => libraryText(models, copies) };
  });
}

export function add(model: string, name?: string): Promise<void> {
  return runCommand({ model, name }, async (task) => {
    const path = await resolveModelPath(model, task);
    const [thing] = await sortDrop([path], { searchFolders: false }, task);
    if (thing.kind === 'other' || thing.kind === 'name-map') throw notAModel(thing);
    const library = new Library();
    const result = name === undefined ? library.add({ path }) : library.addAs(name, path);
    return { result, exitCode: EXIT.green, text: () => `${result.id} stands for ${result.path}` };
  });
}

export function remove(id: string): Promise<void> {
  return runCommand({ id }, async () => {
    const result = new Library().require(id);
    await removeFromLibrary(id);
    const isDeleted = result.isCopy && !existsSync(result.path);
    const files = isDeleted ? "The library's copy of its files went with it." : 'Its files were left as they are.';
    return { result, exitCode: EXIT.green, text: () => `Removed ${result.id}. ${files}` };
  });
}

export function free(): Promise<void> {
  return runCommand({}, async () => {
    const freed = await freeCopies();
    return { result: { freed }, exitCode: EXIT.green, text: () => `Freed ${formatBytes(freed)}.` };
  });
}
