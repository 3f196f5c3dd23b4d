import { FaultlineError } from '../../core/errors.ts';
import { Library } from '../../main/library/library.ts';
import { resolveModelPath } from '../../main/models/resolve.ts';
import { EXIT, runCommand } from '../output.ts';
import { libraryText } from '../text/artifacts.ts';

export function list(): Promise<void> {
  return runCommand({}, async () => {
    const models = new Library().list();
    return { result: { models }, exitCode: EXIT.green, text: () => libraryText(models) };
  });
}

export function add(model: string, name?: string): Promise<void> {
  return runCommand({ model, name }, async (task) => {
    const result = new Library().add({ path: await resolveModelPath(model, task), name });
    return { result, exitCode: EXIT.green, text: () => `${result.id} stands for ${result.path}` };
  });
}

export function remove(id: string): Promise<void> {
  return runCommand({ id }, async () => {
    const library = new Library();
    const result = library.get(id);
    if (!result) {
      throw new FaultlineError('not-found', `The library has no model "${id}". "faultline library" lists them.`);
    }
    await library.remove(id);
    const files = result.isCopy ? "The library's copy of its files went with it." : 'Its files were left as they are.';
    return { result, exitCode: EXIT.green, text: () => `Removed ${result.id}. ${files}` };
  });
}
