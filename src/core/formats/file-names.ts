import { FaultlineError } from '../errors.ts';

/** A name from an index, manifest or archive, with forward slashes. One that could leave its folder is refused. */
export function requireInsideFolder(name: string): string {
  const parts = name.split(/[\\/]/);
  const isRooted = parts[0] === '' || /^[a-z]:|^[a-z][\w+.-]*:\/\//i.test(name);
  if (isRooted || parts.includes('..') || name.includes('\0')) {
    throw new FaultlineError(
      'unsafe-path',
      `"${name}" points outside its folder, so it is not read. Put the file in the folder, and name it from there.`,
      { name },
    );
  }
  return parts.filter((part) => part !== '.' && part !== '').join('/');
}

export function hasExtension(name: string, extension: string): boolean {
  return name.toLowerCase().endsWith(extension);
}
