; RUN: --passes "clone: {from: f, to: f}, clone: {from: f, to: copy}, clone: {from: f, to: api::g, export: true}, clone: {from: main, to: body}, rename: {from: Blend, to: Blend_Add}, internalize"

; CHECK: define i32 @_Z1fi(i32 %x) #0
; CHECK: call i32 @_Z9Blend_Addi
; CHECK: define i32 @_ZN3api1gEi(i32 %x) nounwind "hlsl.export"
; CHECK: define internal i32 @_Z4copyi(i32 %x) nounwind {
; CHECK-NOT: define i32
define i32 @_Z1fi(i32 %x) #0 {
  %y = call i32 @_Z5Blendi(i32 %x)
  ret i32 %y
}

; CHECK: define void @main() #1
; CHECK: define internal void @body() {
define void @main() #1 { ret void }

; CHECK: declare i32 @_Z9Blend_Addi(i32)
; CHECK-NOT: declare
declare i32 @_Z5Blendi(i32)
declare i32 @_Z9Blend_Addi(i32)

attributes #0 = { nounwind "hlsl.export" }
attributes #1 = { "hlsl.shader"="compute" }
