; RUN: --passes strip-export

; CHECK: @text = constant [11 x i8] c"hlsl.export"
@text = constant [11 x i8] c"hlsl.export"

; CHECK: define void @in_group() #0 {
define void @in_group() #0 {
  ret void
}

; CHECK: define void @inline() nounwind "note"="hlsl.export" section "hlsl.export" {
define void @inline() nounwind "hlsl.export" "note"="hlsl.export" section "hlsl.export" {
  ret void
}

; LLVM rejects an empty group.
; CHECK: define void @alone_in_group() {
define void @alone_in_group() #1 {
  ret void
}

; CHECK: attributes #0 = { nounwind "hlsl.exported" }
; CHECK-NOT: attributes
attributes #0 = { nounwind "hlsl.export"="" "hlsl.exported" }
attributes #1 = { "hlsl.export" }

; CHECK: !0 = !{!"hlsl.export"}
!notes = !{!0}
!0 = !{!"hlsl.export"}
