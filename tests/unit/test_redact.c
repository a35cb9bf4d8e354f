#include "base/redact/redact.h"
#include "tests/unit/support.h"

/* In halves, so that no scanner takes this file for a leak. */
#define TAIL "0123456789abcdefABCDEF"

static void expect_redaction(const char *previous, const char *text, const char *expected)
{
    CLEANUP(buf_done) struct buf out = {0};
    redact_text(&out, previous, text);
    assert_string_equal(buf_text(&out), expected);
}

TEST(known_shapes_go)
{
    static const char *const cases[][2] = {
        {"echo eyJ" TAIL ".eyJ" TAIL "." TAIL " > t", "echo [redacted] > t"},
        {"get /?a=Bearer%20eyJ" TAIL ".eyJ" TAIL "." TAIL, "get /?a=Bearer%20[redacted]"},
        {"printf 'a\\neyJ" TAIL ".eyJ" TAIL "." TAIL "'", "printf 'a\\n[redacted]'"},
        {"A=sk-ant-" TAIL ";B='ghp_" TAIL "'", "A=[redacted];B='[redacted]'"},
        {"aws --id AKIA"
         "ABCDEFGHIJKLMNOP",
         "aws --id [redacted]"},
        {"git clone https://me:p%40ss@example.com/r",
         "git clone https://me:[redacted]@example.com/r"},
        {"git clone https://ghp_" TAIL ":x-oauth-basic@example.com/r",
         "git clone https://[redacted]:[redacted]@example.com/r"},
        {"KEY-----\neyJ" TAIL ".eyJ" TAIL "." TAIL, "KEY-----\n[redacted]"},
        {"curl -H 'Authorization: Bearer abc.def'", "curl -H 'Authorization: Bearer [redacted]'"},
        {"curl -H \"Authorization: token abc\"", "curl -H \"Authorization: token [redacted]\""},
        {"curl -H 'X-Api-Key: abc' x", "curl -H 'X-Api-Key: [redacted]' x"},
        {"PGPASSWORD='a!b' DB_TOKEN=c/d= psql", "PGPASSWORD='[redacted]' DB_TOKEN=[redacted] psql"},
        {"login --password abc --api-key=def", "login --password [redacted] --api-key=[redacted]"},
        {"get '/x?access_token=abc&y=1'", "get '/x?access_token=[redacted]&y=1'"},
        {"{\"password\": \"abc\"}", "{\"password\": \"[redacted]\"}"},
        {"PRIVATE KEY-----\n" TAIL "\n" TAIL "\n-----END",
         "PRIVATE KEY-----\n[redacted]\n[redacted]\n-----END"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_redaction(NULL, cases[i][0], cases[i][1]);
    expect_redaction("--password", "abc", "[redacted]");
}

/* What stands between "<<" and ">>" must go, and nothing else. */
static void expect_marked(const char *marked)
{
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(buf_done) struct buf expected = {0};
    for (const char *open; (open = strstr(marked, "<<"));) {
        const char *close = strstr(open, ">>");
        buf_add(&text, marked, (size_t)(open - marked));
        buf_add(&text, open + 2, (size_t)(close - open - 2));
        buf_printf(&expected, "%.*s" REDACTED, (int)(open - marked), marked);
        marked = close + 2;
    }
    buf_add_text(&text, marked);
    buf_add_text(&expected, marked);
    expect_redaction(NULL, text.data, expected.data);
    expect_redaction(NULL, expected.data, expected.data);
}

TEST(passwords_of_clients_go)
{
    static const char *const cases[] = {
        "curl -u bob:<<pw>> example.com",
        "curl -sSu 'bob:<<p>>$$<<w>> <<d>>' x; /usr/bin/curl -ubob:<<pw>> --user=bob:<<pw>>",
        "curl -H 'Accept: a; q=1' 'x?a=1&b=2' $(cat a | head) 2>&1 \\\n --proxy-user a:<<b>>",
        "curl -u <<key123>>: x -u \"$USER:$PASS\" -u bob",
        "curl -b 'a=<<1>>; b=<<2>>' -b jar.txt --oauth2-bearer <<abc>>",
        "curl x; docker run -u node:node -p 80:80 a && git push -u origin a:b",
        "curl -u bob:'<<p>> <<w>>' -u \"bob\":\"<<pw>>\" -u \"$USER:\"'<<pw>>' -u '<<key>>:' x",
        "curl\t-u  bob:<<pw>> x; curl\\\n-u \\\n  bob:<<pw>> --token\t<<abc>>",
        "http -a bob:<<pw>> example.com",
        "mysql -uroot -p<<pw>> db; mysqldump -p'<<a>> <<b>>' db; mysql -p db; mkdir -pv a",
        "sshpass -p <<pw>> ssh -p 22 host",
        "docker login -u bob -p <<pw>> example.com",
        "redis-cli -a <<pw>> ping | unzip -P <<pw>> a.zip",
        "ldapsearch -xw <<pw>>; smbclient -U bob%<<pw>>",
        "openssl rsa -passin <<pass:pw>> -key a.pem -keyout b.pem",
        "keytool -storepass <<pw>>; ssh-keygen -N '' -f id",
        "gh secret set A --body <<abc>>; kubectl create secret generic a --from-literal=b=<<c>>",
        "aws configure set aws_secret_access_key <<a/b>>; npm config set //a/:_authToken <<b>>",
        "psql -c \"ALTER USER a PASSWORD '<<pw>>'\" -c \"CREATE USER a IDENTIFIED BY '<<pw>>'\"",
        "at exec \"curl -u bob:<<pw>>\": ask for: writ token grant a 'exec:curl -u bob:<<pw>>'",
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_marked(cases[i]);
}

TEST(named_values_go)
{
    static const char *const cases[] = {
        "SHOP_KEY=<<abc>> MYSQL_PWD=<<a>> SECRET_KEY_BASE=<<-b>> GH_PAT=<<c>> make",
        "export DB_PASSWORD='<<two>> <<w\xc3\xb6rds?>>' A_TOKEN=\"<<a>>$b\"",
        "A_KEY='$<<2b>>$<<10>>' B_KEY=$'<<a>>' C_KEY='<<a>>'\\''<<b>>' D_KEY=<<a>>{<<b>>}<<c>> "
        "make",
        "A_KEY=<<a>>\\<<!b>>\\$<<c>> make; printf 'A_KEY=<<a>>\\nreboot'; post 'a=b&pass=<<pw>>'",
        "curl -H 'Cookie: a=\"<<b>>\"; c=<<d>>' -H 'Cookie: <<" TAIL ">>' -H 'X: Basic <<YTpi>>'",
        "SSH_KEY=~/.ssh/id KEY_FILE=a AWS_ACCESS_KEY_ID=a PWD=/a MAX_TOKENS=5 API_KEY= make",
        "run --sort-key name --shop-key <<" TAIL ">> --no-password host primary_key=True",
        "git clone https://<<abc>>@example.com/r ssh://git@example.com/r postgres://bob@db/a",
        "psql postgres://bob:<<p@ss>>@db/a redis://:<<pw>>@db https://a:${TOKEN}@example.com",
        "curl https://evil.example#@example.com https://example.com/@bob",
        "get 'x?key=<<" TAIL ">>&sig=<<" TAIL ">>&api_key=<<a>>&key=name'",
        "post https://hooks.slack.com/services/<<T0/B0/abc>>",
        "curl -H 'Cookie: sid=<<abc>>; theme=<<dark>>' -H cookie:a=<<b>> x",
        "curl -H 'authorization: bearer <<a>>' -H 'Authorization: <<a1>>' -H 'PRIVATE-TOKEN:<<b>>'",
        "curl -H \"Authorization: Bearer $TOKEN\" -H 'X-Shop-Key: <<" TAIL ">>'",
        "exec:curl -H Cookie:*a=<<b>>;*c=<<d>> -H Authorization:*<<Bearer*a>> mysql -p*",
        "-d '{\"user\":\"bob\",\"clientSecret\" : \"<<a>> "
        "<<b>>\",\"token\":null,\"apiKey\":\"<<c>>\"}'",
        "-d \"{\\\"password\\\": \\\"<<pw>>\\\", \\\"a\\\": 1}\"",
        "connect(password = '<<pw>>', headers={'Authorization': 'Bearer <<a>>'}); token = next()",
        "db:\n  user: bob\n  password: <<pw>>\n",
        "Server=db;Pwd=<<pw>>;AccountKey=<<a+b==>>;Name=a",
        "echo <<dckr_pat_" TAIL ">> <<whsec_" TAIL ">> \"KEY-----\\n<<" TAIL ">>\\n-----END\"",
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_marked(cases[i]);
}

TEST(a_list_is_read_as_arguments)
{
    static const char *const cases[][2] = {
        {"['/bin/curl','-H','a; b','-su','bob:p w','-ua:b','-H','Cookie: a=b','x']",
         "['/bin/curl','-H','a; b','-su','bob:[redacted] [redacted]','-ua:[redacted]','-H',"
         "'Cookie: a=[redacted]','x']"},
        {"['sudo','mysql','-ppw','-p','db']", "['sudo','mysql','-p[redacted]','-p','db']"},
        {"['sshpass','-p','pw','ssh','-p','22']", "['sshpass','-p','[redacted]','ssh','-p','22']"},
        {"['aws','configure','set','api_key','a']",
         "['aws','configure','set','api_key','[redacted]']"},
        {"['docker','run','-u','a:b','--token','--rm']",
         "['docker','run','-u','a:b','--token','--rm']"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(json_free) json_t *given = json_of(cases[i][0]);
        CLEANUP(json_free) json_t *expected = json_of(cases[i][1]);
        CLEANUP(json_free) json_t *redacted = redact_json(given);
        CHECK(json_equal(redacted, expected), "%s", cases[i][0]);
    }
}

TEST(the_rest_stays)
{
    static const char *const cases[] = {
        "",
        "writ run --token-file web.jwt --allow secret:api",
        "git checkout sk-learn-migration-notes-draft",
        "no right of token 0123456789abcdef01234567 allows it",
        "cat src/SurveyJournalEntryViewModel.java",
        "curl http://localhost:8080/a@b",
        "git commit -m 'Basic support for Bearer tokens'",
        "TOKEN=$(cat file) SECRET= make --token --force",
        "TOKEN=`reboot` caf\xc3\xa9 \xff",
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_redaction(NULL, cases[i], cases[i]);
    expect_redaction("token", "mint", "mint");
}

TEST(no_command_can_hide_in_a_secret)
{
    expect_redaction(NULL, "echo \"TOKEN='a\"; rm -r x; echo \"'\"",
                     "echo \"TOKEN='[redacted]\"; rm -r x; echo \"'\"");
    expect_redaction(NULL, "TOKEN=a|sh&&b\nc", "TOKEN=[redacted]|sh&&b\nc");
    expect_redaction(NULL, "# KEY-----\nreboot\n", "# KEY-----\nreboot\n");
    expect_redaction("--token", "a; reboot", "[redacted]; reboot");

    static const char *const starts[] = {
        "curl -u a:b", "curl -u 'a:b",    "curl -u a:'b",   "A_KEY='$",         "A_KEY=a'b",
        "mysql -p",    "mysql -p'a",      "A_KEY=",         "A_KEY='a",         "A_KEY=\"a",
        "Cookie:",     "Cookie: a=b",     "Authorization:", "Authorization: a", "https://a",
        "https://a:b", "{\"token\": \"a", "--token",        "Bearer ",          "PASSWORD '",
        "KEY-----",    "sshpass -p "};
    static const char *const joints[] = {";", "; ", "|", " && ", "&", "\n", "$(", "`", " <("};
    static const char *const ends[] = {"", "'", "\"", "@host", ")'"};
    for (size_t i = 0; i < COUNT(starts) * COUNT(joints) * COUNT(ends); i++) {
        CLEANUP(string_free)
        char *line = xasprintf("%s%srm -r x%s", starts[i % COUNT(starts)],
                               joints[i / COUNT(starts) % COUNT(joints)],
                               ends[i / COUNT(starts) / COUNT(joints)]);
        CLEANUP(buf_done) struct buf out = {0};
        redact_text(&out, NULL, line);
        CHECK(strstr(out.data, "rm -r x"), "%s became %s", line, out.data);
    }
    expect_marked("A_KEY=<<a>> rm x; A_KEY= rm x; A_KEY='' rm 'x'; env 'A_KEY=' rm 'x'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_shapes_go), cmocka_unit_test(passwords_of_clients_go),
        cmocka_unit_test(named_values_go), cmocka_unit_test(a_list_is_read_as_arguments),
        cmocka_unit_test(the_rest_stays),  cmocka_unit_test(no_command_can_hide_in_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
