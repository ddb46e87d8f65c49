package git_test

import (
	"errors"
	"strings"
	"testing"

	"tandem/internal/git"
	"tandem/internal/git/gittest"
	"tandem/internal/testenv"
)

func TestBranchesMoveOnlyFromWhereTheyWereAndAreNeverPushedByForce(t *testing.T) {
	dir, remote := testenv.WriteFiles(t, t.TempDir(), map[string]string{"f": "1\n2\n3\n4\n5\n"}), t.TempDir()
	start := gittest.Init(t, dir)
	gittest.Run(t, remote, "init", "--quiet", "--bare")
	gittest.Run(t, dir, "remote", "add", "origin", remote)
	repo, _ := gittest.Open(t, dir)
	commit := func(content string) string {
		id, err := repo.Commit(t.Context(), start, []git.Edit{{Path: "f", Mode: git.Plain, Content: content}}, "Change")
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	top, bottom, clash := commit("one\n2\n3\n4\n5\n"), commit("1\n2\n3\n4\nfive\n"), commit("uno\n2\n3\n4\n5\n")
	if err := errors.Join(repo.MoveBranch(t.Context(), "agent/a", "", top), repo.Push(t.Context(), "origin", top, "agent/a")); err != nil {
		t.Fatal(err)
	}
	if repo.MoveBranch(t.Context(), "agent/a", "", bottom) == nil || repo.MoveBranch(t.Context(), "agent/a", start, bottom) == nil || repo.Push(t.Context(), "origin", bottom, "agent/a") == nil {
		t.Error("a branch was overwritten")
	}
	if merged, err := repo.Merge(t.Context(), top, git.Branch{Name: "b", Commit: bottom}); err != nil || gittest.Run(t, dir, "show", merged+":f") != "one\n2\n3\n4\nfive\n" {
		t.Errorf("merging: %v", err)
	}
	if _, err := repo.Merge(t.Context(), top, git.Branch{Name: "c", Commit: clash}); !errors.Is(err, git.Conflict) || !strings.HasSuffix(err.Error(), "in f") {
		t.Errorf("a conflict gave %v", err)
	}
}

func TestALinkOpensThePullRequestAndHoldsNoCredentials(t *testing.T) {
	const page = "https://github.com/lab/code/compare/main...agent/a?expand=1"
	for remote, want := range map[string]string{"git@github.com:lab/code.git": page, "https://ada:secret@github.com/lab/code/": page, "ssh://git@github.com:22/lab/code.git": page,
		"https://gitlab.example/a/b.git": "https://gitlab.example/a/b/-/merge_requests/new?merge_request%5Bsource_branch%5D=agent%2Fa&merge_request%5Btarget_branch%5D=main",
		"/srv/code.git":                  "", "file:///srv/code.git": "", `C:\code.git`: ""} {
		if got := (git.Pull{Branch: "agent/a", Into: "main"}).Link(remote); got != want || strings.Contains(git.Shown(remote), "secret") {
			t.Errorf("%s gave %q, and is shown as %s", remote, got, git.Shown(remote))
		}
	}
}
