package env

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

var hash = "--hash=sha256:" + strings.Repeat("ab", 32)

func TestALockReadsBackAsItWasWrittenHoweverItIsSaved(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	for range 200 {
		lock := Lock{Wanted: []string{"a-" + strconv.Itoa(random.IntN(99)) + "[x]>=1.2, <3"}}
		for i := range 1 + random.IntN(9) {
			lock.Pins = append(lock.Pins, Pin{"p-" + strconv.Itoa(i), strconv.Itoa(random.IntN(30)) + ".1rc1", []string{hash, hash}[:1+random.IntN(2)]})
		}
		text := strings.ReplaceAll(lock.Text(), "\n", []string{"\n", "\r\n", " \n\n"}[random.IntN(3)])
		if read, err := ParseLock(text); err != nil || !reflect.DeepEqual(read, lock) {
			t.Fatalf("%s\nreads as %v, %v", text, read, err)
		}
	}
}

func TestNothingButPackagesAndHashesGetsToAnInstaller(t *testing.T) {
	for _, text := range []string{"--index-url http://127.0.0.1/", "a==1", "a @ file:///a.whl " + hash, "-r other.txt", hash, "# wanted: -e .", "a>=1 " + hash} {
		if _, err := ParseLock(text); err == nil {
			t.Errorf("the lock %q is taken", text)
		}
	}
	for _, requirement := range []string{"", "-e .", "./a", "a.whl", "a.tar.gz", "a @ http://127.0.0.1/a", "a\n--pre", "a; os_name", "git+ssh://a"} {
		if _, err := NameOf(requirement); err == nil {
			t.Errorf("the requirement %q is taken", requirement)
		}
	}
}

func TestRequirementsAreMetAsPipJudges(t *testing.T) {
	for requirement, want := range map[string]bool{"Scikit_Learn": true, "scikit-learn>=1.9": true, "scikit-learn[x] >=1.2,<1.10": false, "scikit-learn~=1.4": true, "numpy": false} {
		if Meets(map[string]string{"scikit-learn": "1.10.0"}, requirement) != want {
			t.Errorf("%s: not %t", requirement, want)
		}
	}
}

func FuzzLock(f *testing.F) {
	f.Add("# wanted: a>1\na==1 \\\n " + hash)
	f.Fuzz(func(t *testing.T, text string) {
		if lock, err := ParseLock(text); err == nil {
			if again, err := ParseLock(lock.Text()); err != nil || !reflect.DeepEqual(again, lock) {
				t.Errorf("%v reads back as %v, %v", lock, again, err)
			}
		}
	})
}
