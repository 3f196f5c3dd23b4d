// What a project's file is for, by its path from the repository's root.

export const TEST_FILE =
  /(?:^|\/)(?:tests?|__tests__|specs?|testdata|fixtures?)\/|(?:^|[/._-])(?:test|spec)s?[._-][^/]*$/i;

export const PROGRAM_FILE = /\.(?:[cm]?[jt]sx?|py|sh|bash|ps1|bat|rb|pl|php|go|rs|java|c|cpp)$/i;

/** What a test runner reads, and where it can be told to leave a test out. */
export const TEST_SETTINGS_FILE =
  /(?:^|\/)(?:conftest\.py|(?:pytest|tox)\.ini|\.mocharc\.\w+|(?:jest|vitest|playwright)\.config\.\w+)$|\.snap$/;

/** Where a project lists the tests to run. */
export const RUNNER_FILE = /(?:^|\/)(?:package\.json|Makefile)$/;

const PRIVATE_NAMES = [
  /\.env(?:rc|\.[^/]*)?|\.(?:netrc|npmrc|pypirc|pgpass)|id_(?:rsa|ecdsa|ed25519)/,
  /(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|txt))?|[^/]*\.(?:env|pem|key|tfvars)/,
];

const PRIVATE_FILE = new RegExp(`(?:^|/)(?:${PRIVATE_NAMES.map(({ source }) => source).join('|')})$`, 'i');

/** Whether credentials are kept there, by custom. */
export function isPrivateFile(path: string): boolean {
  return PRIVATE_FILE.test(path.replaceAll('\\', '/'));
}

/** Whether it sets variables, as `.env` does. A template's values are only placeholders. */
export function isVariablesFile(path: string): boolean {
  return (
    /\.env(?:rc|\.[^/\\]*)?$/i.test(path) && isPrivateFile(path) && !/(?:example|sample|template)[^/\\]*$/i.test(path)
  );
}

export function withoutPrivateFiles(diff: string): string {
  return diff
    .split(/^(?=diff --git )/m)
    .filter((patch) => !isPrivateFile(patch.split('\n', 1)[0].replace(/"$/, '')))
    .join('');
}
