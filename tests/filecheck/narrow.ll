; RUN: --passes "internalize: {exports: ['brdf::*'], keep: helper, entries: [first]}"

; CHECK: define void @_ZN4brdf5ShadeEf(float %x) #0
define void @_ZN4brdf5ShadeEf(float %x) #0 { ret void }
; CHECK: define void @_ZN4brdf5ShadeEi(i32 %x) #0
define void @_ZN4brdf5ShadeEi(i32 %x) #0 { ret void }
; It shares its group with exports that stay.
; CHECK: define internal void @_Z5Shadef(float %x) nounwind {
define void @_Z5Shadef(float %x) #0 { ret void }
; CHECK: define void @_Z6helperv()
define void @_Z6helperv() { ret void }
; CHECK: define void @first() #1
define void @first() #1 { ret void }
; CHECK: define internal void @second() {
define void @second() #1 { ret void }

attributes #0 = { nounwind "hlsl.export" }
attributes #1 = { "hlsl.shader"="compute" }
