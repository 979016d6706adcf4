"""Small tables of buffers."""


def seeds():
    saved = (
        'sep=;\r\nBuffers\r\nSize;Offset;ID;UPPER;lower;\r\n"1.048.576";7;" a;""b"" ";3;0;\r\n\r\n'
        '# note\r\n1,024E+03;;"two\r\nlines";0x10;2;x\r\nSize;Offset;ID;UPPER;lower;\r\n5;;#c;4;1;'
    )
    return {
        "plain.csv": b"id,lower,upper,size\na,0,3,4\nb,3,9,4\nc,0,9,4\nd,9,21,4\ne,0,21,4\n",
        "aligned.csv": b"lower,upper,size,alignment\n0,2,5,4\n1,3,7,3\n1,1,9,\n2,5,0,8\n0,4,3,64\n",
        "saved.csv": saved.encode(),
    }
