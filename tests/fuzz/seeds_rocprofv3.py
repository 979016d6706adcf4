"""The files of a small rocprofv3 run, on a machine with two CPUs and two GPUs."""

API = '"Domain","Function","Process_Id","Thread_Id","Correlation_Id",'
TIMES = '"Start_Timestamp","End_Timestamp"'

RUN = {
    "agent_info": """\
"Node_Id","Logical_Node_Id","Agent_Type","Location_Id","Domain","Gpu_Id","Name","Product_Name"
0,0,"CPU",0,0,0,"EPYC","EPYC"
1,1,"CPU",0,0,0,"EPYC","EPYC"
2,2,"GPU",49408,0,4001,"gfx942","AMD Instinct MI300X"
3,3,"GPU",50688,1,4002,"gfx90a",""
""",
    "kernel_trace": f"""\
"Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Kernel_Name","Correlation_Id",{TIMES}
"KERNEL_DISPATCH","Agent 2",1,5,42,"scale<float, 2>(float*, int)",3,1400,1500
"KERNEL_DISPATCH","GPU 1",2,6,42,"sum(float*)",9,1450,1480
""",
    "memory_copy_trace": f"""\
"Kind","Direction","Stream_Id","Source_Agent_Id","Destination_Agent_Id","Correlation_Id",{TIMES}
"MEMORY_COPY","MEMORY_COPY_HOST_TO_DEVICE",0,"Agent 1","Agent 2",2,1210,1280
"MEMORY_COPY","MEMORY_COPY_DEVICE_TO_DEVICE",0,"Agent 2","Agent 3",8,1520,1550
""",
    "memory_allocation_trace": f"""\
"Kind","Operation","Agent_Id","Allocation_Size","Address","Correlation_Id",{TIMES}
"MEMORY_ALLOCATION","MEMORY_ALLOCATION_FREE","",0,"0x00007f0000000000",4,1600,1610
"MEMORY_ALLOCATION","MEMORY_ALLOCATION_ALLOCATE","Agent 2",4096,"0x00007f0000000000",1,1100,1110
"MEMORY_ALLOCATION","MEMORY_ALLOCATION_ALLOCATE","Agent 1",512,"0x00007f0000000000",5,1620,1630
"MEMORY_ALLOCATION","MEMORY_ALLOCATION_VMEM_ALLOCATE","Agent 3",2048,"0x5000",6,1640,1650
"MEMORY_ALLOCATION","MEMORY_ALLOCATION_VMEM_FREE","",0,"0x5000",7,1660,1670
""",
    "scratch_memory_trace": f"""\
"Kind","Operation","Agent_Id","Queue_Id","Thread_Id","Alloc_Flags",{TIMES},"Allocation_Size"
"SCRATCH_MEMORY","SCRATCH_MEMORY_ALLOC","Agent 2",1,43,0,1380,1385,100
"SCRATCH_MEMORY","SCRATCH_MEMORY_ALLOC","Agent 2",1,43,0,1390,1395,300
"SCRATCH_MEMORY","SCRATCH_MEMORY_FREE","Agent 2",1,43,0,1510,1515,0
""",
    "hip_api_trace": f"""\
{API}{TIMES}
"HIP_RUNTIME_API","hipMalloc",42,42,1,1090,1120
"HIP_RUNTIME_API","hipMemcpy",42,42,2,1200,1300
"HIP_RUNTIME_API","hipLaunchKernel",42,42,3,1310,1320
""",
    "marker_api_trace": f"""\
{API}{TIMES}
"MARKER_CORE_API","{{"step":"one","of":2}}",42,42,20,1000,1590
"MARKER_CORE_API","a mark",42,42,21,1050,1050
"MARKER_CONTROL_API","roctxProfilerPause",42,42,22,1700,1710
""",
}

VERSION_1 = """\
Index,KernelName,gpu-id,queue-id,pid,tid,DispatchNs,BeginNs,EndNs,CompleteNs
0,"f(int, int) [clone .kd]",0,0,50,50,90,100,160,170
1,"f(int, int) [clone .kd]",1,0,51,51,90,100,130,170
"""


def seeds():
    files = {f"42_{topic}.csv": text.encode() for topic, text in RUN.items()}
    return files | {"joined.csv": b"".join(files.values()), "results.csv": VERSION_1.encode()}
