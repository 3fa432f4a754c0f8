/* Stands in for libgcc_s.so.1 while zig links a wheel, so that the wheel uses the system's unwinder and not zig's.
 *
 * Python up to 3.13 ends a daemon thread with pthread_exit, which unwinds with libgcc_s. A second unwinder in our frames
 * would misread that one's state, and crash the process at exit. None of this code enters the wheel.
 */
void _Unwind_Backtrace(void) {}
void _Unwind_DeleteException(void) {}
void _Unwind_FindEnclosingFunction(void) {}
void _Unwind_GetCFA(void) {}
void _Unwind_GetDataRelBase(void) {}
void _Unwind_GetIP(void) {}
void _Unwind_GetIPInfo(void) {}
void _Unwind_GetLanguageSpecificData(void) {}
void _Unwind_GetRegionStart(void) {}
void _Unwind_GetTextRelBase(void) {}
void _Unwind_RaiseException(void) {}
void _Unwind_Resume(void) {}
void _Unwind_SetGR(void) {}
void _Unwind_SetIP(void) {}
