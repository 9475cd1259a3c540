; RUN: --passes internalize
; The six cases of the linkage rule, in Clang 20's spelling.

; CHECK: define internal i32 @never_called()
define i32 @never_called() #0 {
  ret i32 0
}

; CHECK: define internal i32 @called_by_entry()
define dso_preemptable protected i32 @called_by_entry() #0 {
  ret i32 1
}

; CHECK: define internal i32 @called_by_export()
define linkonce_odr hidden i32 @called_by_export() #0 {
  ret i32 2
}

; CHECK: define i32 @exported() #1
define i32 @exported() #1 {
  %value = call i32 @called_by_export()
  ret i32 %value
}

; CHECK: define internal void @_Z4mainv()
define internal void @_Z4mainv() #0 {
  %value = call i32 @called_by_entry()
  ret void
}

; CHECK: define void @main() #2
define void @main() #2 {
  call void @_Z4mainv()
  ret void
}

; CHECK: declare i32 @imported()
declare i32 @imported()

; CHECK: attributes #1 = { nounwind "hlsl.export" }
attributes #0 = { nounwind }
attributes #1 = { nounwind "hlsl.export" }
attributes #2 = { "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" }
