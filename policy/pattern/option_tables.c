#include "policy/pattern/option_tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define NAME_MAX_BYTES 32

static const char apt_options[] =
    " -y,--yes,--assume-yes -q,--quiet -f,--fix-broken -s,--simulate,--dry-run -o,--option= "
    "-t,--target-release= ";
static const char shell_options[] = " -c -e -i -l,--login -n -s -u -v -x -o= -O= ";
static const char chmod_options[] =
    " -R,--recursive -f,--silent,--quiet -v,--verbose -c,--changes -h,--no-dereference ";
static const char docker_options[] =
    " -c,--context= -H,--host= -l,--log-level= -D,--debug --config= ";
static const char compose_options[] =
    " -v,--volumes -d,--detach -p,--project-name= -f,--file,--force ";
static const char docker_run_options[] =
    " -i,--interactive -t,--tty -d,--detach -v,--volume= -e,--env= -p,--publish= -u,--user= "
    "-w,--workdir= -m,--memory= -h,--hostname= -l,--label= -P,--publish-all --network,--net= "
    "--name= --mount= --entrypoint= --rm --privileged --init --read-only ";
static const char docker_rm_options[] = " -f,--force -a,--all -v,--volumes -q,--quiet ";
static const char git_pick_options[] =
    " -n,--no-commit -e,--edit -m,--mainline= -s,--signoff -X,--strategy-option= ";
static const char git_worktree_options[] = " -f,--force -q,--quiet -b= -B= ";
static const char kubectl_options[] =
    " -n,--namespace= -A,--all-namespaces -l,--selector= -o,--output= -c,--container= "
    "--context= --kube-context= --kubeconfig= --all --force ";
static const char kill_options[] = " -9,-KILL,-SIGKILL -15,-TERM,-SIGTERM -f,--full -s,--signal= ";
static const char pip_options[] =
    " -U,--upgrade -e,--editable= -r,--requirement= -c,--constraint= -i,--index-url= "
    "-t,--target= -y,--yes -q,--quiet -v,--verbose --user --pre ";
static const char python_options[] = " -c=! -m=! -W= -X= -B -E -I -O -S -b -i -q -s -u -v ";

/* Sorted by name. */
const struct option_table option_tables[] = {
    {"apt", STYLE_ANYWHERE, apt_options},
    {"apt-get", STYLE_ANYWHERE, apt_options},
    {"aws", STYLE_ANYWHERE, " --profile= --region= --output= --endpoint-url= --query= "},
    {"bash", STYLE_FIRST, shell_options},
    {"cargo", STYLE_ANYWHERE,
     " -p,--package= -F,--features= -j,--jobs= -r,--release -q,--quiet -v,--verbose -f,--force"
     " --all --manifest-path= --config= --color= -Z= "},
    {"cc", STYLE_WORDS, ""},
    {"chgrp", STYLE_ANYWHERE, chmod_options},
    {"chmod", STYLE_ANYWHERE, chmod_options},
    {"chown", STYLE_ANYWHERE, chmod_options},
    {"clang", STYLE_WORDS, ""},
    {"cmake", STYLE_WORDS, ""},
    {"cp", STYLE_ANYWHERE,
     " -r,-R,--recursive -f,--force -a>dRp --archive>dRp -d -p -i,--interactive "
     "-n,--no-clobber -u,--update? -v,--verbose -l,--link -s,--symbolic-link "
     "-t,--target-directory= -S,--suffix= "},
    {"curl", STYLE_ANYWHERE,
     " -X,--request= -d,--data= -H,--header= -F,--form= -T,--upload-file= -o,--output= "
     "-O,--remote-name -u,--user= -k,--insecure -L,--location -s,--silent -S,--show-error "
     "-f,--fail -I,--head -i,--include -v,--verbose -G,--get -x,--proxy= -b,--cookie= "
     "-c,--cookie-jar= -A,--user-agent= -e,--referer= -K,--config= -m,--max-time= "
     "-w,--write-out= -D,--dump-header= -E,--cert= --url= "},
    {"dash", STYLE_FIRST, shell_options},
    {"docker", STYLE_SUBCOMMANDS, docker_options},
    {"docker build", STYLE_ANYWHERE, " -t,--tag= -f,--file= -q,--quiet --build-arg= "},
    {"docker compose", STYLE_ANYWHERE, compose_options},
    {"docker container", STYLE_ANYWHERE, docker_rm_options},
    {"docker exec", STYLE_FIRST, docker_run_options},
    {"docker image", STYLE_ANYWHERE, docker_rm_options},
    {"docker rm", STYLE_ANYWHERE, docker_rm_options},
    {"docker rmi", STYLE_ANYWHERE, docker_rm_options},
    {"docker run", STYLE_FIRST, docker_run_options},
    {"docker system", STYLE_ANYWHERE, docker_rm_options},
    {"docker volume", STYLE_ANYWHERE, docker_rm_options},
    {"docker-compose", STYLE_ANYWHERE, compose_options},
    {"ffmpeg", STYLE_WORDS, ""},
    {"find", STYLE_WORDS,
     " -name= -iname= -path= -ipath= -regex= -type= -perm= -size= -mtime= -mmin= -newer= "
     "-maxdepth= -mindepth= -printf= -delete -print -print0 "},
    {"g++", STYLE_WORDS, ""},
    {"gcc", STYLE_WORDS, ""},
    {"gh", STYLE_ANYWHERE,
     " -R,--repo= -X,--method= -f,--raw-field,--force -F,--field,--body-file= "
     "-H,--header,--head= -t,--title= -b,--body= -q,--jq= -y,--yes --admin "},
    {"git", STYLE_SUBCOMMANDS,
     " -C= -c= -p,--paginate -P,--no-pager --git-dir= --work-tree= --namespace= --bare "},
    {"git add", STYLE_ANYWHERE,
     " -A,--all -f,--force -u,--update -p,--patch -n,--dry-run -v,--verbose -i,--interactive "
     "-N,--intent-to-add "},
    {"git branch", STYLE_ANYWHERE,
     " -d,--delete -f,--force -m,--move -c,--copy -D>df -M>mf -C>cf -a,--all -r,--remotes "
     "-l,--list -v,--verbose -q,--quiet -u,--set-upstream-to= "},
    {"git checkout", STYLE_ANYWHERE,
     " -f,--force -b= -B= -p,--patch -q,--quiet -m,--merge -t,--track? -d,--detach "},
    {"git cherry-pick", STYLE_ANYWHERE, git_pick_options},
    {"git clean", STYLE_ANYWHERE,
     " -f,--force -d -x -X -n,--dry-run -i,--interactive -q,--quiet -e,--exclude= "},
    {"git clone", STYLE_ANYWHERE,
     " -b,--branch= -o,--origin= -q,--quiet -n,--no-checkout -j,--jobs= --depth= "},
    {"git commit", STYLE_ANYWHERE,
     " -m,--message= -F,--file= -n,--no-verify -a,--all -C,--reuse-message= "
     "-c,--reedit-message= -t,--template= -S,--gpg-sign? -u,--untracked-files? -s,--signoff "
     "-e,--edit -p,--patch -q,--quiet -v,--verbose -i,--include -o,--only --amend "
     "--allow-empty --no-edit --author= --date= --fixup= --squash= --trailer= "},
    {"git config", STYLE_ANYWHERE,
     " -f,--file= -l,--list -e,--edit --global --system --local --get --unset --add "},
    {"git fetch", STYLE_ANYWHERE,
     " -f,--force -p,--prune -t,--tags -n,--no-tags -q,--quiet -v,--verbose -j,--jobs= --all "
     "+>f "},
    {"git merge", STYLE_ANYWHERE,
     " -m,--message= -F,--file= -s,--strategy= -X,--strategy-option= -S,--gpg-sign? "
     "-n,--no-stat -e,--edit -q,--quiet --ff --no-ff --no-verify --squash "},
    {"git pull", STYLE_ANYWHERE,
     " -r,--rebase? -f,--force -p,--prune -q,--quiet -s,--strategy= -X,--strategy-option= --ff"
     " --no-verify "},
    {"git push", STYLE_ANYWHERE,
     " -f,--force -d,--delete -u,--set-upstream -n,--dry-run -q,--quiet -v,--verbose "
     "-o,--push-option= --force-with-lease? --all --tags --mirror --no-verify --repo= +>f :>d "},
    {"git rebase", STYLE_ANYWHERE,
     " -i,--interactive -x,--exec= -f,--force-rebase -s,--strategy= -X,--strategy-option= "
     "-S,--gpg-sign? -q,--quiet --onto= "},
    {"git reset", STYLE_ANYWHERE, " -p,--patch -q,--quiet --hard --soft --mixed --merge --keep "},
    {"git restore", STYLE_ANYWHERE,
     " -S,--staged -W,--worktree -s,--source= -p,--patch -q,--quiet "},
    {"git revert", STYLE_ANYWHERE, git_pick_options},
    {"git rm", STYLE_ANYWHERE, " -f,--force -r -n,--dry-run -q,--quiet --cached "},
    {"git stash", STYLE_ANYWHERE,
     " -m,--message= -u,--include-untracked -a,--all -k,--keep-index -p,--patch -q,--quiet "},
    {"git submodule", STYLE_ANYWHERE, git_worktree_options},
    {"git switch", STYLE_ANYWHERE,
     " -f,--force,--discard-changes -c,--create= -C,--force-create= -d,--detach -q,--quiet "},
    {"git tag", STYLE_ANYWHERE,
     " -d,--delete -f,--force -a,--annotate -s,--sign -l,--list -m,--message= -F,--file= "
     "-u,--local-user= "},
    {"git worktree", STYLE_ANYWHERE, git_worktree_options},
    {"go", STYLE_WORDS, ""},
    {"grep", STYLE_ANYWHERE,
     " -r,--recursive -R,--dereference-recursive -e,--regexp= -f,--file= -i,--ignore-case "
     "-n,--line-number -v,--invert-match -l,--files-with-matches -E,--extended-regexp "
     "-F,--fixed-strings -A= -B= -C= -m,--max-count= "},
    {"helm", STYLE_ANYWHERE, kubectl_options},
    {"java", STYLE_WORDS, ""},
    {"javac", STYLE_WORDS, ""},
    {"kill", STYLE_WORDS, kill_options},
    {"killall", STYLE_WORDS, kill_options},
    {"kubectl", STYLE_ANYWHERE, kubectl_options},
    {"ln", STYLE_ANYWHERE,
     " -s,--symbolic -f,--force -n,--no-dereference -r,--relative -v,--verbose "
     "-t,--target-directory= "},
    {"make", STYLE_ANYWHERE,
     " -C,--directory= -f,--file,--makefile= -j,--jobs? -B,--always-make -k,--keep-going "
     "-n,--dry-run,--just-print -s,--silent,--quiet -I,--include-dir= "},
    {"mv", STYLE_ANYWHERE,
     " -f,--force -i,--interactive -n,--no-clobber -u,--update? -v,--verbose "
     "-t,--target-directory= -S,--suffix= "},
    {"mysql", STYLE_ANYWHERE,
     " -e,--execute= -u,--user= -h,--host= -P,--port= -D,--database= -p,--password? "},
    {"node", STYLE_FIRST,
     " -e,--eval= -p,--print -r,--require= -c,--check -i,--interactive -v,--version --test "
     "--watch "},
    {"npm", STYLE_ANYWHERE,
     " -g,--global -f,--force -D,--save-dev -S,--save -E,--save-exact -y,--yes -s,--silent "
     "-q,--quiet -w,--workspace= -C,--prefix= --registry= --tag= "},
    {"openssl", STYLE_WORDS, ""},
    {"perl", STYLE_FIRST, " -e= -E= -i? -I= -M= -m= -n -p -l -a -w -c "},
    {"pip", STYLE_ANYWHERE, pip_options},
    {"pip3", STYLE_ANYWHERE, pip_options},
    {"pkill", STYLE_WORDS, kill_options},
    {"pnpm", STYLE_ANYWHERE,
     " -g,--global -f,--force -D,--save-dev -r,--recursive -w,--workspace-root -F,--filter= "
     "-C,--dir= "},
    {"podman", STYLE_SUBCOMMANDS, docker_options},
    {"psql", STYLE_ANYWHERE,
     " -c,--command= -f,--file= -d,--dbname= -h,--host= -p,--port= -U,--username= "},
    {"python", STYLE_FIRST, python_options},
    {"python3", STYLE_FIRST, python_options},
    {"rm", STYLE_ANYWHERE,
     " -r,-R,--recursive -f,--force -d,--dir -v,--verbose -i -I --no-preserve-root "},
    {"rsync", STYLE_ANYWHERE,
     " -a,--archive -r,--recursive -v,--verbose -z,--compress -n,--dry-run -e,--rsh= "
     "-f,--filter= --delete --del --exclude= --include= "},
    {"ruby", STYLE_FIRST, " -e= -i? -I= -r= -n -p -l -a -w -c "},
    {"sed", STYLE_ANYWHERE,
     " -i,--in-place? -n,--quiet,--silent -e,--expression= -f,--file= -E,-r,--regexp-extended "
     "-s,--separate -z,--null-data "},
    {"sh", STYLE_FIRST, shell_options},
    {"sqlite3", STYLE_WORDS, ""},
    {"systemctl", STYLE_ANYWHERE, " -f,--force -H,--host= -t,--type= -q,--quiet --user --now "},
    {"tar", STYLE_ANYWHERE,
     " -x,--extract,--get -c,--create -t,--list -f,--file= -C,--directory= -z,--gzip "
     "-v,--verbose -P,--absolute-names "},
    {"terraform", STYLE_WORDS, ""},
    {"tofu", STYLE_WORDS, ""},
    {"wget", STYLE_ANYWHERE,
     " -O,--output-document= -o,--output-file= -P,--directory-prefix= -q,--quiet "
     "-r,--recursive -c,--continue "},
    {"xcodebuild", STYLE_WORDS, ""},
    {"yarn", STYLE_ANYWHERE, " -D,--dev -s,--silent --cwd= "},
    {"zsh", STYLE_FIRST, shell_options},
};
const size_t option_table_count = COUNT(option_tables);

static int compare_name(const void *name, const void *table)
{
    return strcmp(name, ((const struct option_table *)table)->name);
}

const struct option_table *option_table_named(const char *program, const char *subcommand)
{
    char both[NAME_MAX_BYTES];
    if (subcommand) {
        if (strlen(program) + strlen(" ") + strlen(subcommand) >= sizeof(both))
            return NULL;
        /* Podman takes Docker's command lines. */
        stpcpy(stpcpy(stpcpy(both, strcmp(program, "podman") == 0 ? "docker" : program), " "),
               subcommand);
    }
    return bsearch(subcommand ? both : program, option_tables, option_table_count,
                   sizeof(*option_tables), compare_name);
}
