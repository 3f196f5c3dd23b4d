// What a project's file is for, by its path from the repository's root.

export const TEST_FILE =
  /(?:^|\/)(?:tests?|__tests__|specs?|testdata|fixtures?)\/|(?:^|[/._-])(?:test|spec)s?[._-][^/]*$/i;

/** Where a project lists the tests to run. */
export const RUNNER_FILE = /(?:^|\/)(?:package\.json|Makefile)$/;

const PRIVATE_NAMES = [
  /\.env(?:rc|\.[^/]*)?|\.(?:netrc|npmrc|pypirc|pgpass)|id_(?:rsa|ecdsa|ed25519)/,
  /(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|txt))?|[^/]*\.(?:env|pem|key|tfvars)/,
];

/** Where credentials are kept, by custom. */
export const PRIVATE_FILE = new RegExp(`(?:^|/)(?:${PRIVATE_NAMES.map(({ source }) => source).join('|')})$`, 'i');
