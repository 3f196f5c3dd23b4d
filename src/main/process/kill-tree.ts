import { execaSync } from 'execa';

/** Ends a process that was started as the leader of its own group, with all that it started. */
export function killTree(pid: number): void {
  if (process.platform === 'win32') {
    execaSync('taskkill', ['/pid', String(pid), '/t', '/f'], { reject: false });
    return;
  }
  // A child that made a group of its own is found through its parent, so the list is taken before any of them dies.
  for (const member of [pid, ...descendants(pid)]) {
    kill(-member);
    kill(member);
  }
}

/** Ends what a finished process left running. Its own ID may belong to another process by now; its group's cannot. */
export function killGroup(pid: number): void {
  if (process.platform !== 'win32') kill(-pid);
}

function kill(target: number): void {
  try {
    process.kill(target, 'SIGKILL');
  } catch {
    // It has ended already, or was not a group's leader.
  }
}

function descendants(root: number): number[] {
  const table = execaSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { reject: false }).stdout ?? '';
  const rows = table.split('\n').map((line) => line.trim().split(/\s+/).map(Number));
  const children = Map.groupBy(rows, ([, parent]) => parent);
  const found = new Set([root]);
  for (const parent of found) for (const [child] of children.get(parent) ?? []) found.add(child);
  return [...found].slice(1);
}
