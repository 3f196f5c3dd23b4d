import { readJsonArgument } from '../main/config/read-config.ts';

/** A flag that takes inline JSON or a file, and may be left out. */
export async function readJsonFlag(text: string | undefined): Promise<unknown> {
  return text === undefined ? undefined : readJsonArgument(text);
}
