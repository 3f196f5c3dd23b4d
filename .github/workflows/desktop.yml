name: Desktop

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    env:
      # .npmrc silences npm.
      npm_config_loglevel: notice
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          cache: npm
      - name: Install and build
        run: npm ci
      - name: Download Electron
        run: npx --no install-electron
      - name: Let Chromium's sandbox start, and give it a display
        if: runner.os == 'Linux'
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          Xvfb :99 -screen 0 1920x1080x24 &
          echo "DISPLAY=:99" >> "$GITHUB_ENV"
      - name: Test the real window
        run: npx vitest run --project unit test/hosts/electron-real.test.ts
        env:
          # Here a missing binary fails the test, where elsewhere it skips it.
          FAULTLINE_REQUIRE_ELECTRON: '1'
      - name: Build the installer
        run: npm run dist
      - name: Test the packed app
        run: npx vitest run --project unit test/hosts/electron-real.test.ts
        env:
          FAULTLINE_REQUIRE_ELECTRON: packed
      - uses: actions/upload-artifact@v4
        with:
          name: faultline-${{ runner.os }}
          path: |
            dist/*.dmg
            dist/*.exe
            dist/*.AppImage
          if-no-files-found: error
