# A tag such as v0.1.0 becomes a draft release. A run by hand only builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # Debian 12's C library is older than the runner's, so the binary runs on more systems.
          - { name: linux-x86_64, runner: ubuntu-24.04, container: "rust:1-bookworm" }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm, container: "rust:1-bookworm" }
          - { name: macos-x86_64, runner: macos-15-intel }
          - { name: macos-aarch64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - name: Update Rust
        if: runner.os == 'macOS'
        run: rustup update stable && rustup default stable
      - run: cargo build --release --locked
      - name: Try it outside the checkout
        run: |
          binary=$PWD/target/release/slurmforge
          cd "$(mktemp -d)"
          "$binary" init inventory --gpu-nodes 'gpu[01-02]'
          "$binary" validate
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$(target/release/slurmforge --version)" = "slurmforge ${GITHUB_REF_NAME#v}"
      - name: Pack the archive
        env: { PLATFORM: "${{ matrix.name }}" }
        run: |
          folder=$(target/release/slurmforge --version | tr ' ' -)-$PLATFORM
          mkdir target/dist "target/$folder"
          cp -R target/release/slurmforge README.md CHANGELOG.md LICENSE-* docs "target/$folder"
          tar -czf "target/dist/$folder.tar.gz" -C target "$folder"
      - name: Pack the .deb
        if: runner.os == 'Linux'
        env:
          DEBFULLNAME: ${{ github.actor }}
          DEBEMAIL: ${{ github.actor_id }}+${{ github.actor }}@users.noreply.github.com
        run: scripts/deb target/release/slurmforge target/dist
      - name: Pack the crate
        if: matrix.name == 'linux-x86_64'
        run: |
          git config --global --add safe.directory "$PWD"
          cargo package --locked
          cp target/package/*.crate target/dist
      - uses: actions/upload-artifact@v6
        with: { name: "${{ matrix.name }}", path: target/dist, if-no-files-found: error }

  release:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v7
        with: { path: dist, merge-multiple: true }
      - name: Draft the release, with its section of the changelog
        env: { GH_TOKEN: "${{ github.token }}" }
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { on = $2 == version; next } on' \
            CHANGELOG.md >notes.md
          test -s notes.md
          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file notes.md \
            dist/* SHA256SUMS
