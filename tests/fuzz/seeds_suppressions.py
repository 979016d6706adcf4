"""Small files of suppressions."""


def seeds():
    return {
        "plain.supp": b"# accepted\nleak:ns::pool::*\nfailure:a.cc:7  # a probe\nlib[xy].so\n",
        "short.supp": b"leak:a\r\nGrowth : ?\r\n",
    }
